package store

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Purpose says what a token opens.
type Purpose string

// The purposes of tokens.
const (
	// Named tokens are made by an administrator.
	Named Purpose = "named"
	// Session tokens are the console's cookies.
	Session Purpose = "session"
	// LoginCode tokens can only be traded, once, for a session.
	LoginCode Purpose = "login"
	// Access tokens belong to an OAuth connection.
	Access Purpose = "access"
)

const never = math.MaxInt64

// Token is a token without its secret.
type Token struct {
	*pb.Token
	Purpose Purpose
	// Hash is the SHA-256 of the secret.
	Hash []byte
	// Resource is the one MCP endpoint at which an access token is good.
	Resource string
}

// TokenCallerID is the id of a named token's caller. Those of the connections made with it begin the same.
func TokenCallerID(name, agent string) string { return "token:" + name + "/" + agent }

// LocalCallerID is the id of an agent that has a gate in its own process.
func LocalCallerID(agent string) string { return "local:" + agent }

// PersonPrefix starts the ids of the people who signed in at a forge, and of their connections.
func PersonPrefix(forge string) string { return "person:" + forge + "/" }

// tokenName returns the name of the token behind a caller id, or "" if there is none.
func tokenName(callerID string) string {
	rest, isToken := strings.CutPrefix(callerID, "token:")
	if !isToken {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// maxTokensAnHour bounds the sessions, login codes and access tokens of one caller.
const maxTokensAnHour = 1000

// AdmitToken fails if the caller has had too many tokens lately. Call it before anything is changed.
func (tx *Tx) AdmitToken(caller string) error {
	var made int
	_, err := tx.One(`SELECT count(*) FROM tokens WHERE caller_id = $1 AND created_at > $2`, []any{caller, tx.Now.Add(-time.Hour).UnixMicro()}, &made)
	if made >= maxTokensAnHour {
		return fault.Later(10*time.Minute, "you have had %d sessions, login links or access tokens in the last hour, which is the limit", made)
	}
	return err
}

// AddToken stores a token. The name of an active named token cannot be taken again.
func (tx *Tx) AddToken(t Token) error {
	if t.Purpose == Named {
		taken, err := tx.One(`SELECT 1 FROM tokens WHERE purpose = 'named' AND name = $1 AND NOT revoked AND expires_at > $2`,
			[]any{t.GetName(), tx.Now.UnixMicro()}, new(int))
		if err != nil {
			return err
		}
		if taken {
			return fault.Conflict("a token named %q exists: revoke it first, or choose another name", t.GetName())
		}
	}
	expires := int64(never)
	if t.GetExpiresAt() != nil {
		expires = t.GetExpiresAt().AsTime().UnixMicro()
	}
	_, err := tx.Exec(`INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7, FALSE, $8)`,
		t.Hash, string(t.Purpose), t.GetName(), t.GetCaller().GetId(), Column{t.GetCaller()}, tx.Now.UnixMicro(), expires, t.Resource)
	return err
}

// RevokeToken revokes one token, and reports whether it was not revoked before.
func (tx *Tx) RevokeToken(hash []byte) (bool, error) {
	n, err := tx.Exec(`UPDATE tokens SET revoked = TRUE WHERE hash = $1 AND NOT revoked`, hash)
	return n > 0, err
}

// RevokeCaller revokes every token of a caller, its sessions included.
func (tx *Tx) RevokeCaller(id string) error {
	_, err := tx.Exec(`UPDATE tokens SET revoked = TRUE WHERE caller_id = $1`, id)
	return err
}

// RevokeNamed revokes a named token and the sessions and connections that were started with it.
func (tx *Tx) RevokeNamed(name string) error {
	n, err := tx.Exec(`UPDATE tokens SET revoked = TRUE WHERE caller_id IN (SELECT caller_id FROM tokens WHERE purpose = 'named' AND name = $1)`, name)
	if err == nil && n == 0 {
		return fault.NotFound("there is no token named %q: `forgegate token list` shows them", name)
	}
	if err != nil {
		return err
	}
	return tx.endConnections(`owner IN (SELECT caller_id FROM tokens WHERE purpose = 'named' AND name = $1)`, name)
}

// Token returns the token with that hash, or nil.
func (s *Store) Token(ctx context.Context, hash []byte) (*Token, error) {
	tokens, err := s.tokens(ctx, `hash = $1`, hash)
	if len(tokens) == 0 {
		return nil, err
	}
	return &tokens[0], err
}

// Revoked reports whether a caller has tokens or connections, and all of them are revoked.
func (s *Store) Revoked(ctx context.Context, caller string) (revoked bool, err error) {
	_, err = s.one(ctx, `SELECT count(*) > 0 AND count(*) = count(CASE WHEN revoked THEN 1 END) FROM (
		SELECT revoked FROM tokens WHERE caller_id = $1 UNION ALL
		SELECT ended FROM connections WHERE caller_id = $1 AND renewed_at > 0) AS credentials`, []any{caller}, &revoked)
	return revoked, err
}

// NamedTokenOf returns a caller's newest named token, or nil.
func (s *Store) NamedTokenOf(ctx context.Context, caller string) (*pb.Token, error) {
	tokens, err := s.tokens(ctx, `purpose = 'named' AND caller_id = $1 ORDER BY created_at DESC LIMIT 1`, caller)
	if len(tokens) == 0 {
		return nil, err
	}
	return tokens[0].Token, err
}

// NamedTokens lists the tokens that administrators made, oldest first.
func (s *Store) NamedTokens(ctx context.Context) ([]Token, error) {
	return s.tokens(ctx, `purpose = 'named' ORDER BY created_at`)
}

func (s *Store) tokens(ctx context.Context, where string, args ...any) (tokens []Token, err error) {
	err = s.each(ctx, `SELECT hash, purpose, name, caller, created_at, expires_at, revoked, resource FROM tokens WHERE `+where, args, func(rows *sql.Rows) error {
		t := Token{Token: &pb.Token{Caller: &pb.Caller{}, State: "active"}}
		var created, expires int64
		var revoked bool
		if err := rows.Scan(&t.Hash, &t.Purpose, &t.Name, Column{t.Caller}, &created, &expires, &revoked, &t.Resource); err != nil {
			return err
		}
		t.CreatedAt = timestamp(created)
		if expires != never {
			t.ExpiresAt = timestamp(expires)
		}
		switch {
		case revoked:
			t.State = "revoked"
		case expires <= s.now().UnixMicro():
			t.State = "expired"
		}
		tokens = append(tokens, t)
		return nil
	})
	return tokens, err
}
