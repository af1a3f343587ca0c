# METADATA
# description: A release of a commit that has not been merged waits for a person.
package forgegate.rules.releases

import data.settings

# Its tag sets off the release workflows, with that commit's code.
hold contains {
	"message": sprintf("release %s is of a commit that no default or protected branch has", [input.tag]),
	"fix": "Wait for a person, or release a commit that has been merged.",
} if {
	input.unreviewed
}

describe contains "Release only commits that have been merged." if "create_release" in settings.tools
