# METADATA
# description: A branch is named after an issue that exists, and that the caller has read.
package forgegate.rules.issue_branch

import data.settings

deny contains _violation if {
	settings.branches.issue_prefix != ""
	input.branch.change in {"create", "update", "rewrite"}
}

_violation := {
	"message": sprintf("branch %s is not named after an issue", [input.branch.name]),
	"fix": sprintf("Read the issue with get_issue and name the branch after it, as %s for issue 42.", [_name(42)]),
} if {
	input.target.number == 0
} else := {
	"message": sprintf("branch %s is not how the branch of issue %d is written", [input.branch.name, input.target.number]),
	"fix": sprintf("Name it %s.", [_name(input.target.number)]),
} if {
	input.branch.name != _name(input.target.number)
} else := {
	"message": sprintf("there is no issue %d", [input.target.number]),
	"fix": "Find the issue with list_issues, or open one first.",
} if {
	input.target.kind != "issue"
} else := {
	"message": sprintf("this caller has not read issue %d", [input.target.number]),
	"fix": sprintf("Call get_issue with issue_number %d, then try again.", [input.target.number]),
} if {
	input.mode != "check"
	not input.target.read
}

_name(number) := concat("", [settings.branches.issue_prefix, digits]) if {
	digits := sprintf(sprintf("%%0%dd", [settings.branches.issue_digits]), [number])
}

describe contains sprintf(
	"Read the issue before you work on it, and name the branch after it: `%s` for issue 42, `%s` for issue 1234.",
	[_name(42), _name(1234)],
) if {
	settings.branches.issue_prefix != ""
}
