# METADATA
# description: A write that notifies many accounts waits for a person.
package forgegate.rules.mentions

import data.forgegate.lib
import data.settings

hold contains {
	"message": sprintf("this would notify %d accounts", [count(notified)]),
	"fix": sprintf("Wait for a person, or name at most %d.", [settings.text.max_mentions]),
} if {
	input.write
	mentioned := {name | some text in lib.posted; some name in forgegate.mentions(text)}
	notified := mentioned | {lower(name) | some name in array.concat(input.assignees, input.pull.reviewers)}
	count(notified) > settings.text.max_mentions
}

describe contains sprintf("Mention at most %d accounts at once.", [settings.text.max_mentions])
