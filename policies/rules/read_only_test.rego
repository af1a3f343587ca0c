package forgegate.rules.read_only_test

import data.forgegate.rules.read_only

test_says_that_the_gate_is_read_only if {
	found := read_only.describe with data.flags.read_only as true

	found == {"Write nothing: the gate is read-only."}
}

test_is_off_by_default if {
	count(read_only.describe) == 0
}

test_says_that_the_token_is_read_only if {
	found := read_only.describe with input.caller.read_only as true
	found == {"Write nothing: your token is read-only."}
}
