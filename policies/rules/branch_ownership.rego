# METADATA
# description: A write to another's branch, or to one that will merge by itself, waits for a person.
package forgegate.rules.branch_ownership

import data.settings

hold contains {
	"message": sprintf("branch %s was not made by this caller", [input.branch.name]),
	"fix": _fix[input.branch.change],
	"key": "not own",
	"branch": input.branch.name,
	"clearance": "branch",
} if {
	settings.branches.hold_others
	input.branch.change in {"update", "rewrite"}
	not input.branch.own
	not _cleared
}

hold contains {
	"message": sprintf("the pull request of branch %s will merge by itself", [input.branch.name]),
	"fix": "Wait for a person, or commit to a new branch of your own.",
	"key": "auto-merge",
	"branch": input.branch.name,
	"clearance": "auto_merge",
} if {
	settings.branches.hold_auto_merge
	input.branch.auto_merge
	input.branch.change in {"update", "rewrite"}
	not input.branch.auto_merge_cleared
}

_fix := {
	"update": "Wait for a person, or commit to a new branch of your own.",
	"rewrite": "Wait for a person, or add commits on top: a clearance or a call on you covers only that.",
}

# Leave to add to a branch is no leave to rewrite it.
_cleared if {
	input.branch.change == "update"
	true in {input.branch.cleared, input.branch.invited}
}

describe contains concat(" ", [
	"A person must approve a write to a branch that you did not make,",
	"unless its pull request's author has called on you there.",
]) if {
	settings.branches.hold_others
}

describe contains "A person must approve a write to a branch whose pull request will merge by itself." if {
	settings.branches.hold_auto_merge
}
