package forgegate.rules.bot_commands_test

import data.forgegate.rules.bot_commands
import data.forgegate.testing

test_holds_commands if {
	request := testing.request({"body": "/LGTM\r\n /approve no-issue\nso @me @dependabot  squash and merge"})
	found := bot_commands.hold with input as request

	testing.messages(found) == {
		"\"/LGTM\" is a command to another bot",
		"\"/approve\" is a command to another bot",
		"\"@dependabot squash\" is a command to another bot",
	}
}

test_passes_other_text if {
	request := testing.request({"body": "See docs/approve.\n/merged\n@dependabot rebase"})
	found := bot_commands.hold with input as request

	count(found) == 0
}

test_passes_paths if {
	request := testing.request({"body": "Changed:\n/deploy/values.yaml\n/merge.go\n  /override/"})
	found := bot_commands.hold with input as request

	count(found) == 0
}

test_passes_quoted_commands if {
	request := testing.request({"body": "Run `bors r+`, or:\n```\n/lgtm\n```\n/retest\n@codex review"})
	found := bot_commands.hold with input as request

	count(found) == 0
}

test_holds_assigning_an_agent if {
	request := testing.request({"assignees": ["Copilot", "dana"]})
	found := bot_commands.hold with input as request

	testing.messages(found) == {"assigning Copilot starts an agent outside the gate"}
}
