package gitcache

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"forgegate/services/gate/internal/fault"
)

// Author is who a commit names.
type Author struct{ Name, Email string }

func (a Author) String() string { return a.Name + " <" + a.Email + ">" }

var identity = regexp.MustCompile(`^([^<>\x00-\x1f]+?) *<([^<>\x00-\x1f]+)>$`)

func (c *Cache) setIdentity(o Options) error {
	if o.Committer != "" {
		parts := identity.FindStringSubmatch(strings.TrimSpace(o.Committer))
		if parts == nil {
			return fmt.Errorf(`the committer %q is not valid: write it as "Name <email>"`, o.Committer)
		}
		c.committer = &Author{parts[1], parts[2]}
	}
	if o.SigningKey == "" {
		return nil
	}
	if c.committer == nil {
		return errors.New(`a signing key needs a committer: set "Name <email>" of the forge account that has the key`)
	}
	key, err := os.ReadFile(o.SigningKey)
	if err != nil {
		return fmt.Errorf("reading the signing key: %w", err)
	}
	if c.signer, err = ssh.ParsePrivateKey(key); err != nil {
		return fmt.Errorf("the signing key %s must be an SSH private key without a passphrase: %w", o.SigningKey, err)
	}
	return nil
}

// Address is the committer's, or "" if none is set.
func (c *Cache) Address() string {
	if c.committer == nil {
		return ""
	}
	return c.committer.Email
}

// encodeCommit returns a commit object, signed if there is a key.
func (c *Cache) encodeCommit(tree string, parents []string, author Author, message string) ([]byte, error) {
	if !identity.MatchString(author.String()) {
		return nil, fault.Invalid("%q cannot be a commit's author", author)
	}
	if strings.Contains(message, "\x00") {
		return nil, fault.Invalid("message has a NUL character, which git does not allow: remove it")
	}
	committer := author
	if c.committer != nil {
		committer = *c.committer
	}
	headers := "tree " + tree + "\n"
	for _, parent := range parents {
		headers += "parent " + parent + "\n"
	}
	headers += fmt.Sprintf("author %s %d +0000\ncommitter %s %[2]d +0000\n", author, time.Now().Unix(), committer)
	body := "\n" + strings.TrimSuffix(message, "\n") + "\n"
	if c.signer != nil {
		signature, err := sign(c.signer, headers+body)
		if err != nil {
			return nil, fmt.Errorf("signing a commit: %w", err)
		}
		header := "gpgsig "
		if len(tree) == sha256Format.hexSize() {
			header = "gpgsig-sha256 "
		}
		headers += header + strings.ReplaceAll(strings.TrimSpace(signature), "\n", "\n ") + "\n"
	}
	return []byte(headers + body), nil
}

// sign makes what `ssh-keygen -Y sign -n git` would, as OpenSSH's PROTOCOL.sshsig lays it out.
func sign(signer ssh.Signer, payload string) (string, error) {
	const magic, namespace, hash = "SSHSIG", "git", "sha512"
	sum := sha512.Sum512([]byte(payload))
	signed := ssh.Marshal(struct{ Namespace, Reserved, Hash, Sum string }{namespace, "", hash, string(sum[:])})
	algorithm := signer.PublicKey().Type()
	if algorithm == ssh.KeyAlgoRSA {
		algorithm = ssh.KeyAlgoRSASHA512 // The format forbids RSA with SHA-1.
	}
	chooser, ok := signer.(ssh.AlgorithmSigner)
	if !ok {
		return "", fmt.Errorf("keys of type %s cannot sign", algorithm)
	}
	signature, err := chooser.SignWithAlgorithm(rand.Reader, append([]byte(magic), signed...), algorithm)
	if err != nil {
		return "", err
	}
	envelope := ssh.Marshal(struct {
		Version                   uint32
		Key                       []byte
		Namespace, Reserved, Hash string
		Signature                 []byte
	}{1, signer.PublicKey().Marshal(), namespace, "", hash, ssh.Marshal(signature)})
	return string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), envelope...)})), nil
}
