# METADATA
# description: After a caller reads a private repository, its writes to a public one wait for a person.
package forgegate.rules.flow

import data.forgegate.lib
import data.settings

hold contains {
	"message": sprintf("this caller has read the private repository %s, and %s may be public", [
		read.repo,
		input.repo.full_name,
	]),
	"fix": "Wait for a person to confirm that nothing private is in this write.",
	"key": read.repo,
	"private_repos": [read.repo],
	"clearance": "flow",
} if {
	input.write
	input.mode != "check"
	input.repo.visibility != "private"
	input.history.private_reads != []
	some read in lib.private_reads
	not read.same_repo
	not read.cleared
}

describe contains sprintf(
	"For %d hours after you read a private repository, a person must approve your writes to a public one.",
	[settings.flow.hours],
) if {
	input.mode != "check"
	settings.flow.hours > 0
}
