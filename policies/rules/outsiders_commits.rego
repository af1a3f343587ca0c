# METADATA
# description: An outsider's commits wait for a person before they reach a branch, where CI runs with secrets.
package forgegate.rules.outsiders_commits

hold contains {
	"message": sprintf("this pushes commits of pull request %d, which is an outsider's", [commit.outside_pull]),
	"fix": "Wait for a person, or test those commits in your clone and push only your own.",
	"key": sprintf("%d", [commit.outside_pull]),
} if {
	some commit in input.commits
	commit.outside_pull != 0
}

describe contains "A person must approve a push of commits from an outsider's pull request." if input.mode != "check"
