# METADATA
# description: Every commit and push waits for a person.
package forgegate.rules.commit_review

import data.settings

hold contains {"message": "a person reviews every commit here"} if {
	settings.commits.hold
	input.action == "commit_files"
	input.mode != "check"
}

describe contains "A person must approve every commit and push." if settings.commits.hold
