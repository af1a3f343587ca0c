# METADATA
# description: Labels that trigger automation are not added, and labels that block are not removed.
package forgegate.rules.guarded_labels

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("label %q is set only by people", [label]),
	"fix": "Leave it out, and ask for it in a comment.",
} if {
	not _checks_pull_request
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

# A pull request that is open already may have got the label from its reviewer.
_checks_pull_request if {
	input.mode == "check"
	input.action == "create_pull_request"
}

describe contains "Use only labels that exist."

describe contains sprintf("Never add these labels: %s.", [lib.listed(settings.labels.deny)]) if {
	lib.names_any(settings.labels.deny)
}

describe contains sprintf("Never remove these labels: %s.", [lib.listed(settings.labels.keep)]) if {
	lib.names_any(settings.labels.keep)
}
