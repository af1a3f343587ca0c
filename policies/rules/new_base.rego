# METADATA
# description: An approved pull request waits for a person before it gets a base against which it has more commits.
package forgegate.rules.new_base

hold contains {
	"message": sprintf("%s approved pull request %d, but not the commits that it has against %s", [
		concat(" and ", input.pull.approved_by),
		input.target.number,
		input.pull.base,
	]),
	"fix": "Wait for a person, or until the old base is merged into the new one.",
} if {
	input.pull.widens
	input.pull.approved_by != []
}

describe contains "A person must approve a new base that adds commits to an approved pull request." if {
	input.mode != "check"
}
