package forgegate.rules.tools_test

import data.forgegate.rules.tools
import data.forgegate.testing

test_lists_the_operations if {
	request := testing.request({})
	found := tools.describe with input as request
		with data.settings.tools as ["get_issue", "add_comment"]

	found == {"Use only these operations: get_issue, add_comment."}
}

test_is_silent_for_agents_outside_the_gate if {
	request := testing.request({"mode": "check"})
	found := tools.describe with input as request

	count(found) == 0
}
