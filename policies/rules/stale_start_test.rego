package forgegate.rules.stale_start_test

import data.forgegate.rules.stale_start
import data.forgegate.testing

test_refuses_outdated_ci if {
	request := testing.request({"branch": {"change": "create", "outdated_ci": [".drone.yml"]}})
	found := stale_start.deny with input as request

	testing.messages(found) == {"the branch starts before .drone.yml was changed or dropped, so the old one would run"}
}

test_passes_a_current_start if {
	request := testing.request({"branch": {"change": "create"}})
	found := stale_start.deny with input as request

	count(found) == 0
}
