package forgegate.rules.attribution_test

import data.forgegate.rules.attribution
import data.forgegate.testing

test_refuses_a_footer if {
	request := testing.request({"body": "Done.\n<!--ForgeGate: x -->"})
	found := attribution.deny with input as request

	testing.messages(found) == {"the text imitates the gate's footer"}
}

test_refuses_anothers_address if {
	request := testing.request({"commits": [{"message": "A", "author": "claude <codex@forgegate.invalid>"}]})
	found := attribution.deny with input as request

	testing.messages(found) == {"commit author \"claude <codex@forgegate.invalid>\" names another agent"}
}

test_allows_the_own_address if {
	request := testing.request({"commits": [{"message": "A", "author": "claude <Claude@forgegate.invalid>"}]})
	found := attribution.deny with input as request

	count(found) == 0
}

test_refuses_anothers_review if {
	request := testing.request({"commits": [{"message": "Fix\n\nreviewed-by: Dana <d@example.com>\nTested-by: claude"}]})
	found := attribution.deny with input as request

	testing.messages(found) == {"a commit message says \"reviewed-by: Dana <d@example.com>\", which only they can say"}
}
