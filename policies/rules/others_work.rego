# METADATA
# description: A new state or base for another's pull request, or closing many of others' issues, waits for a person.
package forgegate.rules.others_work

import data.settings

hold contains {
	"message": sprintf("this would %s pull request %d, which this caller did not make", [act, input.target.number]),
	"fix": _fix,
	"key": act,
} if {
	input.action == "update_pull_request"
	settings.identity.hold_others_pulls
	not input.target.own
	some act in _acts
}

hold contains {
	"message": sprintf("deleting the branch would close pull request %d, which this caller did not make", [number]),
	"fix": _fix,
	"key": sprintf("%d", [number]),
} if {
	settings.identity.hold_others_pulls
	some number in input.branch.others_pulls
}

hold contains {
	"message": sprintf("this caller has closed %d of others' issues in the last hour", [input.history.closed_of_others]),
	"fix": _fix,
	"key": "many",
} if {
	input.state == "closed"
	input.target.kind == "issue"
	input.target.state == "open"
	not input.target.own
	input.history.closed_of_others >= settings.budgets.close_others_per_hour
}

hold contains {
	"message": sprintf("its keywords would close %d issues", [count(input.closes)]),
	"fix": _fix,
	"key": "keywords",
} if {
	input.action == "merge_pull_request"
	count(input.closes) > settings.budgets.close_others_per_hour
}

_acts contains "close" if input.state == "closed"

_acts contains "reopen" if input.state == "open"

_acts contains "change the base of" if "base" in input.changes

_acts contains "mark as ready" if {
	"draft" in input.changes
	not input.draft
}

_acts contains "mark as a draft" if {
	"draft" in input.changes
	input.draft
}

_fix := "Wait for a person, or say in a comment what should change."

describe contains "A person must approve a change to the state or base of another's pull request." if {
	settings.identity.hold_others_pulls
}

describe contains sprintf(
	"A person must approve closing more than %d of others' issues in an hour.",
	[settings.budgets.close_others_per_hour],
)
