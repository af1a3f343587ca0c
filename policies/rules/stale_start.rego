# METADATA
# description: A new branch does not bring back CI that the default branch has since changed or dropped.
package forgegate.rules.stale_start

deny contains {
	"message": sprintf("the branch starts before %s was changed or dropped, so the old one would run", [path]),
	"fix": concat(" ", [
		sprintf("Start from the tip of %s, or of the protected branch that you build on.", [input.repo.default_branch]),
		"To work on an older line, ask a person to protect its branch.",
	]),
	"paths": [path],
} if {
	some path in input.branch.outdated_ci
}

describe contains "Start a new branch from the tip of the default branch."
