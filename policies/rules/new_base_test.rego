package forgegate.rules.new_base_test

import data.forgegate.rules.new_base
import data.forgegate.testing

test_holds_only_what_is_approved_and_grows if {
	both := testing.request({"pull": {"base": "main", "widens": true, "approved_by": ["alice"]}})
	count(new_base.hold) == 1 with input as both

	unreviewed := testing.request({"pull": {"base": "main", "widens": true}})
	count(new_base.hold) == 0 with input as unreviewed
}
