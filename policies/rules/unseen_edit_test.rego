package forgegate.rules.unseen_edit_test

import data.forgegate.rules.unseen_edit
import data.forgegate.testing

test_shows_the_new_text if {
	request := testing.request({"target": {"unseen_edit": {"key": "k", "text": "New"}}})
	found := unseen_edit.deny with input as request

	testing.messages(found) == {"someone has edited this since you wrote or read it. It now reads:\nNew"}
}

test_passes_without_an_edit if {
	request := testing.request({"target": {"own": true}})
	found := unseen_edit.deny with input as request

	count(found) == 0
}
