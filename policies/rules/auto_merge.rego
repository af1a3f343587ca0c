# METADATA
# description: A change that could set off a scheduled merge waits for a person.
package forgegate.rules.auto_merge

import data.settings

# Whatever a protection rule or a required check looks at can be the last thing that the merge waits for.
hold contains {
	"message": sprintf("pull request %d will merge by itself, and this could set that off", [input.target.number]),
	"fix": "Wait for a person, or say in a comment what should change.",
} if {
	input.pull.auto_merge
	settings.branches.hold_auto_merge
	not _stops_it
}

hold contains {
	"message": sprintf("a pull request will merge by itself once %d is closed", [input.target.number]),
	"fix": "Wait for a person, or say in a comment that it is done.",
	"key": "blocks",
} if {
	input.target.blocks_merge
	settings.branches.hold_auto_merge
}

hold contains {
	"message": sprintf("a pull request will merge by itself once the checks of branch %s pass", [input.branch.name]),
	"fix": "Wait for a person.",
	"key": "checks",
} if {
	input.action == "rerun_checks"
	input.branch.auto_merge
	settings.branches.hold_auto_merge
}

hold contains {
	"message": sprintf(
		"a pull request will merge by itself once the checks of branch %s pass, and this could run them again",
		[input.branch.scheduled_twin],
	),
	"fix": "Wait for a person, or add a commit of your own: commit_files with `base` makes the branch in one step.",
	"key": "twin",
} if {
	input.branch.scheduled_twin != ""
	settings.branches.hold_auto_merge
}

# Neither may undo the other, with which a person may have stopped the merge.
_stops_it if {
	input.state == "closed"
	not "draft" in input.changes
	not "base" in input.changes
}

_stops_it if {
	input.draft
	not "base" in input.changes
	input.state != "open"
}

describe contains "A person must approve a change to a pull request that will merge by itself." if {
	settings.branches.hold_auto_merge
}
