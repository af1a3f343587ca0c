# METADATA
# description: A pull request is merged only with the reviews and checks that settings ask for.
package forgegate.rules.merges

import data.forgegate.lib
import data.settings

deny contains violation if {
	input.action == "merge_pull_request"
	some violation in _unmet
}

_unmet contains {
	"message": sprintf("the head commit has %d of the %d approving reviews that it needs", [given, needed]),
	"fix": "Ask for a review, and merge once it approves.",
} if {
	given := count(input.pull.approved_by)
	needed := settings.merges.approvals
	given < needed
}

_unmet contains {
	"message": sprintf("%s has asked for changes", [reviewer]),
	"fix": "Make the changes, and ask for another review.",
} if {
	some reviewer in input.pull.changes_requested_by
}

_unmet contains {"message": sprintf("it has the label %q", [label]), "fix": "Merge once a person has removed it."} if {
	some label in input.target.labels
	lib.is_label(settings.labels.keep, label)
}

_unmet contains {"message": sprintf("check %q is in state %s", [check.name, check.state]), "fix": _passing} if {
	some check in input.pull.checks
	not check.state in {"success", "skipped"}
}

_unmet contains {"message": sprintf("required check %q has not succeeded", [name]), "fix": _passing} if {
	some name in settings.merges.checks
	not {"name": name, "state": "success"} in input.pull.checks
}

_unmet contains {
	"message": sprintf("merge method %q is not allowed", [input.pull.merge_method]),
	"fix": sprintf("Use one of %s.", [lib.listed(settings.merges.methods)]),
} if {
	not input.pull.merge_method in settings.merges.methods
}

_passing := "Merge once the checks have succeeded."

describe contains sprintf(
	"Merge only by %s, with %d or more approving reviews, no changes requested, and no check failing or pending.",
	[concat(" or ", settings.merges.methods), settings.merges.approvals],
) if {
	"merge_pull_request" in settings.tools
}

describe contains sprintf("Merge only once these checks have succeeded: %s.", [lib.listed(settings.merges.checks)]) if {
	"merge_pull_request" in settings.tools
	settings.merges.checks != []
}
