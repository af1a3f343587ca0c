# METADATA
# description: Commits from another repository wait for a person before they reach one that may be public.
package forgegate.rules.new_history

hold contains {
	"message": sprintf("this brings a history that %s lacks, perhaps a private repository's", [input.repo.full_name]),
	"fix": "Check that the clone is of this repository. If it is meant, wait for a person.",
} if {
	input.repo.visibility != "private"
	input.mode != "check"
	some commit in input.commits
	commit.root
}

describe contains "A person must approve a push of an unrelated history to a public repository." if {
	input.mode != "check"
}
