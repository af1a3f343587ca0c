# METADATA
# description: What several rules need.
package forgegate.lib

# METADATA
# description: The call opens an issue or a pull request.
creates if input.action in {"create_issue", "create_pull_request"}

# METADATA
# description: Every text that the call writes.
texts := array.concat([input.title, input.body], [commit.message | some commit in input.commits])

# METADATA
# description: The title and each text that the call posts, one by one, as the forge shows them.
posted := array.concat([input.title], input.body_parts) if {
	input.body_parts != []
} else := [input.title, input.body]

# METADATA
# description: The caller's reads of private repositories that still count.
private_reads contains read if {
	data.settings.flow.hours > 0
	some read in input.history.private_reads
	age := time.parse_rfc3339_ns(input.now) - time.parse_rfc3339_ns(read.at)
	age < data.settings.flow.hours * 3600000000000
}

# METADATA
# description: The entry of a map in settings, whatever the letter case of its key. An empty entry is none.
lookup(entries, name) := entries[name] if {
	entries[name] != ""
} else := [value |
	some key, value in entries
	lower(key) == lower(name)
	value != ""
][0]

# METADATA
# description: A list of globs or names as part of a sentence.
listed(items) := concat(", ", [_listed(item) | some item in items])

_listed(item) := sprintf("but not `%s`", [substring(item, 1, -1)]) if {
	startswith(item, "!")
} else := sprintf("`%s`", [item])

# METADATA
# description: The first 20 of some texts as part of a sentence.
some_of(items) := concat("; ", items) if {
	count(items) <= 20
} else := sprintf("%s; and more", [concat("; ", array.slice(items, 0, 20))])

# METADATA
# description: The list of globs names something.
names_any(globs) if {
	some item in globs
	not startswith(item, "!")
}

# METADATA
# description: One of the globs matches a label, as it is or without the emoji around it.
# scope: document
is_label(globs, label) if forgegate.match(globs, label)

is_label(globs, label) if {
	forgegate.match(globs, regex.replace(label, `^(?:[^\pL\pN:]|:\w+:)+|(?:[^\pL\pN:]|:\w+:)+$`, ""))
}
