# METADATA
# description: After a caller reads a private repository, a text that embeds an outside image waits for a person.
package forgegate.rules.outside_images

import data.forgegate.lib
import data.settings

# An image's address can carry data to its host, even from a private repository's page.
hold contains {
	"message": sprintf("the text embeds an image from %s, and this caller has read %s", [host, concat(", ", read)]),
	"fix": "Wait for a person, or leave the image out.",
	"key": host,
	"private_repos": read,
} if {
	input.mode != "check"
	some host in input.image_hosts
	not forgegate.match(settings.flow.image_hosts, host)
	read := {private.repo | some private in lib.private_reads}
	count(read) > 0
}

describe contains sprintf(
	"For %d hours after you read a private repository, a person must approve texts that embed an outside image.",
	[settings.flow.hours],
) if {
	input.mode != "check"
	settings.flow.hours > 0
}
