# METADATA
# description: A caller may rewrite its own commits. A rewrite that drops or changes another's waits for a person.
package forgegate.rules.rewrites

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("this would rewrite the history of branch %s", [input.branch.name]),
	"fix": "Add commits on top of the branch, merging if need be, or push to a new branch.",
} if {
	input.branch.change == "rewrite"
	not settings.branches.rewrite_own
}

hold contains {
	"message": sprintf("this would drop or change others' commits: %s", [lib.some_of(input.branch.others_commits)]),
	"fix": "Wait for a person, or keep those commits as they are.",
} if {
	input.branch.change == "rewrite"
	input.branch.others_commits != []
	settings.branches.rewrite_own
}

describe contains "Never force-push." if not settings.branches.rewrite_own

describe contains "A person must approve a force-push that drops or changes another's commits." if {
	settings.branches.rewrite_own
}
