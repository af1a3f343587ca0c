# METADATA
# description: No text imitates the gate's footer, and no commit claims another's authorship or review.
package forgegate.rules.attribution

import data.forgegate.lib
import data.settings

deny contains {
	"message": "the text imitates the gate's footer",
	"fix": "Remove the HTML comment that starts with forgegate. The gate adds its own.",
} if {
	input.write
	regex.match(`<!--\s*(?i:forgegate):`, concat("\n", lib.texts))
}

deny contains {
	"message": sprintf("commit author %q names another agent", [commit.author]),
	"fix": "Commit as yourself. To take in another agent's commits, merge once they are on the base branch.",
} if {
	some commit in input.commits
	author := lower(commit.author)
	contains(author, "@forgegate.invalid")
	not endswith(author, sprintf("<%s@forgegate.invalid>", [lower(input.caller.agent)]))
}

deny contains {
	"message": sprintf("a commit message says %q, which only they can say", [trim_space(line)]),
	"fix": "Remove that line. Reviews are on the pull request.",
} if {
	some commit in input.commits
	some [line, trailer, who] in regex.find_all_string_submatch_n(_trailer, commit.message, -1)
	forgegate.match(settings.commits.deny_trailers, trailer)
	not contains(commit.picked_message, trim_space(line))
	not _names_nobody_else(lower(trailer), trim_space(who))
}

_names_nobody_else(_, who) if lower(trim_space(split(who, "<")[0])) == lower(input.caller.agent)

# A command, such as "go test ./...".
_names_nobody_else("tested-by", who) if regex.match(`^[a-z./\x60][^@ ]* [^@]*$`, who)

_trailer := `\n[ \t]*([A-Za-z-]+)[ \t]*:[ \t]*(\S.*)`

describe contains sprintf("Name nobody else in these trailers of a commit message: %s.", [lib.listed(trailers)]) if {
	trailers := settings.commits.deny_trailers
	lib.names_any(trailers)
}

describe contains "Never pass your work off as another agent's."
