# METADATA
# description: A caller deletes only its own branches, and waits for a person if others have written to one.
package forgegate.rules.branch_deletion

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("branch %s was not made by this caller", [input.branch.name]),
	"fix": "Leave it, or ask a person to delete it.",
} if {
	input.branch.change == "delete"
	not input.branch.own
	not settings.branches.delete_others
}

hold contains {
	"message": sprintf("others' commits would go with branch %s: %s", [input.branch.name, lib.some_of(commits)]),
	"fix": "Wait for a person, or leave the branch.",
} if {
	input.branch.change == "delete"
	input.branch.own
	not settings.branches.delete_others
	commits := input.branch.others_commits
	commits != []
}

describe contains "Delete only branches that you made." if not settings.branches.delete_others
