# METADATA
# description: Labels that trigger automation are not added, and labels that block are not removed.
package forgegate.rules.guarded_labels

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("label %q is set only by people", [label]),
	"fix": "Leave it out, and ask for it in a comment.",
	"final": true,
} if {
	not _open_already
	some label in input.labels
	lib.is_label(settings.labels.deny, label)
}

deny contains {
	"message": sprintf("label %q is removed only by people", [label]),
	"fix": "Leave it on, and say in a comment why it could go.",
} if {
	some label in input.removed_labels
	lib.is_label(settings.labels.keep, label)
}

hold contains {
	"message": sprintf("label %q could act on the new base, for which nobody set it", [label]),
	"fix": "Wait for a person, or take the label off first.",
	"key": label,
} if {
	"base" in input.changes
	input.action == "create_pull_request"
	some label in input.labels
	lib.is_label(settings.labels.deny, label)
}

# A pull request that is open already may have got the label from its reviewer.
_open_already if {
	input.action == "create_pull_request"
	true in {input.mode == "check", "base" in input.changes}
}

describe contains "Use only labels that exist."

describe contains sprintf("Never add these labels: %s.", [lib.listed(settings.labels.deny)]) if {
	lib.names_any(settings.labels.deny)
}

describe contains sprintf("Never remove these labels: %s.", [lib.listed(settings.labels.keep)]) if {
	lib.names_any(settings.labels.keep)
}
