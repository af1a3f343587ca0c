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
	mentioned := _mentioned(lib.posted) - _mentioned([input.former_body])
	notified := mentioned | {lower(name) | some name in array.concat(input.assignees, input.pull.reviewers)}
	count(notified) > settings.text.max_mentions
}

_mentioned(texts) := {name |
	some text in texts
	some name in forgegate.mentions(text)
	_can_be_notified(name)
}

_can_be_notified(name) if not contains(name, "/")

# Only the owner's teams are, so a package such as @types/node is nobody.
_can_be_notified(name) if startswith(name, concat("", [input.repo.owner, "/"]))

describe contains sprintf("Mention at most %d accounts at once.", [settings.text.max_mentions])
