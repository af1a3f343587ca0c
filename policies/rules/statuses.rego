# METADATA
# description: Only a caller that settings name posts a commit status.
package forgegate.rules.statuses

import data.settings

deny contains {
	"message": "this caller may not post a status, which can set off a scheduled merge",
	"fix": "Leave post_status out, or have a person set `identity.post_status` for this agent.",
} if {
	"status" in input.changes
	not settings.identity.post_status
}

# Only `check pr` posts one, so there is nothing to tell an agent.
describe contains "You may post the verdict of a check as a status." if settings.identity.post_status
