# METADATA
# description: A new branch does not bring back CI that the default branch has since changed or dropped.
package forgegate.rules.stale_start

deny contains {
	"message": sprintf("the branch starts before %s changed %s, so the old one would run", [trunk, path]),
	"fix": sprintf("Start from the tip of %s: leave `base` out, or fetch and rebase.", [trunk]),
	"paths": [path],
} if {
	some path in input.branch.outdated_ci
	trunk := input.repo.default_branch
}

describe contains "Start a new branch from the tip of the default branch."
