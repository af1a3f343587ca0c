package forgegate.rules.branch_ownership_test

import data.forgegate.rules.branch_ownership
import data.forgegate.testing

test_holds_anothers_branch if {
	request := testing.request({"branch": {"own": false}})
	found := branch_ownership.hold with input as request

	testing.messages(found) == {"branch work was not made by this caller"}
}

test_holds_auto_merge_on_an_own_branch if {
	request := testing.request({"branch": {"auto_merge": true}})
	found := branch_ownership.hold with input as request

	testing.messages(found) == {"the pull request of branch work will merge by itself"}
}

test_allows_an_own_branch if {
	request := testing.request({})
	found := branch_ownership.hold with input as request

	count(found) == 0
}

test_a_clearance_lifts_only_its_reason if {
	request := testing.request({"branch": {"own": false, "auto_merge": true, "cleared": true}})
	found := branch_ownership.hold with input as request

	testing.messages(found) == {"the pull request of branch work will merge by itself"}
}

test_two_clearances_lift_both if {
	request := testing.request({"branch": {"own": false, "auto_merge": true, "cleared": true, "auto_merge_cleared": true}})
	found := branch_ownership.hold with input as request

	count(found) == 0
}
