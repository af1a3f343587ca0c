# METADATA
# description: No text or file holds a secret.
package forgegate.rules.secrets

import data.settings

deny contains {
	"message": sprintf("a secret (%s) is in %s", [secret.kind, secret.place]),
	"fix": _fix(secret),
	"paths": [secret.path | secret.path != ""],
} if {
	some secret in input.secrets
	not _allowed(secret)
}

_allowed(secret) if secret.known

_allowed(secret) if {
	secret.kind != "forgegate-credential"
	secret.fingerprint in settings.secrets.allow
}

_allowed(secret) if {
	secret.kind != "forgegate-credential"
	secret.path != ""

	# A file that is named after an allowed fingerprint is not an allowed path.
	not regex.match(`^[0-9a-fA-F]{16}$`, secret.path)
	forgegate.match(settings.secrets.allow, secret.path)
}

_fix(secret) := "Remove it, from every commit too." if {
	secret.kind == "forgegate-credential"
} else := sprintf(
	"Remove it, from every commit too. If it is no secret, a person can add %q to the `secrets.allow` setting.",
	[secret.fingerprint],
)

describe contains "Put no secret in any text or file."
