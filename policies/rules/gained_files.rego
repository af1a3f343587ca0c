# METADATA
# description: Files that come with another's commits wait for a person, if a rule objects to them.
package forgegate.rules.gained_files

import data.forgegate.lib

# The caller cannot mend another's commits, so even a refusal becomes this one hold.
hold contains {
	"message": sprintf("this takes in commits that were not reviewed, in which: %s", [_findings]),
	"fix": "Wait for a person, or start from the default branch.",
	"key": input.gained.key,
	"paths": input.gained.paths,
} if {
	input.gained.findings != []
}

_findings := lib.some_of(input.gained.findings)

describe contains "The rules on files also bind what you take in from an unmerged branch." if input.mode != "check"
