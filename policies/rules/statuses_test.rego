package forgegate.rules.statuses_test

import data.forgegate.rules.statuses
import data.forgegate.testing

test_refuses_by_default if {
	request := testing.request({"changes": ["status"]})
	found := statuses.deny with input as request

	testing.messages(found) == {"this caller may not post a status, which can set off a scheduled merge"}
}

test_passes_with_the_setting if {
	request := testing.request({"changes": ["status"]})
	found := statuses.deny with input as request with data.settings.identity.post_status as true

	count(found) == 0
}
