package forgegate.rules.mentions_test

import data.forgegate.rules.mentions
import data.forgegate.testing

test_counts_mentions_and_assignees if {
	request := testing.request({"body": "@a @b @c @d @e @f @g @h @i @j @J", "assignees": ["A", "k"]})
	found := mentions.hold with input as request

	testing.messages(found) == {"this would notify 11 accounts"}
}

test_counts_over_all_parts if {
	request := testing.request({"body_parts": ["@a @b @c @d @e @f", "@g @h @i @j @k"]})
	found := mentions.hold with input as request

	testing.messages(found) == {"this would notify 11 accounts"}
}

test_passes_ten_and_code if {
	request := testing.request({"body": "@a @b @c @d @e @f @g @h @i @j `@k` me@example.com"})
	found := mentions.hold with input as request

	count(found) == 0
}
