package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// A migration's version is its place in name order. A released one never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.upgrade(ctx, func(conn *sql.Conn) error {
		if _, err := conn.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS schema_version (version INTEGER PRIMARY KEY)`); err != nil {
			return err
		}
		var version int
		if err := conn.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM schema_version`).Scan(&version); err != nil {
			return err
		}
		if version > len(files) {
			return fmt.Errorf("it has format %d, and this forgegate knows only up to %d: run the newer forgegate that wrote it", version, len(files))
		}
		for ; version < len(files); version++ {
			script, err := migrations.ReadFile(files[version])
			if err != nil {
				return err
			}
			done := fmt.Sprintf("INSERT INTO schema_version VALUES (%d)", version+1)
			if _, err := conn.ExecContext(ctx, strings.ReplaceAll(string(script), "BIGINT", s.dialect.bigint)+done); err != nil {
				return fmt.Errorf("%s: %w", files[version], err)
			}
		}
		return nil
	})
}

// ConvertKeys completes migration 3 for one forge: it gives keys by address to the rows that
// have the forge's name. Ownership is copied and not moved, since another gate on this store
// may have used the same name, and the forge has to bear it out anyway. Close the store if it fails.
func (s *Store) ConvertKeys(ctx context.Context, forgeName, address string) error {
	if done, err := s.one(ctx, `SELECT 1 FROM converted_forges WHERE name = $1 AND address = $2`, []any{forgeName, address}, new(int)); done || err != nil {
		return err
	}
	converted := func(column string) string {
		// The outer replace keeps an address whole where a forge is named "https".
		return `substr(replace(replace(' ' || ` + column + `, ' ' || $1 || ':', ' ' || $2 || '/'), ' ' || $2 || '///', ' ' || $1 || '://'), 2)`
	}
	thing, subject, branch := converted("thing"), converted("subject"), converted("branch")
	return s.upgrade(ctx, func(conn *sql.Conn) error {
		for _, statement := range []string{
			`INSERT INTO converted_forges SELECT $1, $2, coalesce(max(at), 0) FROM marks WHERE kind = 'private' AND subject <> ` + subject + ` ON CONFLICT DO NOTHING`,
			`INSERT INTO owned SELECT ` + thing + `, caller, head, sole, commits_known FROM owned WHERE thing <> ` + thing + ` ON CONFLICT DO NOTHING`,
			`INSERT INTO marks SELECT caller, kind, ` + subject + `, at FROM marks WHERE subject <> ` + subject + ` ON CONFLICT DO NOTHING`,
			`DELETE FROM marks WHERE subject <> ` + subject,
			`UPDATE writes SET branch = ` + branch + ` WHERE branch <> '' AND ` + branch + ` LIKE repo_url || ' %'`,
			`UPDATE approvals SET branch = ` + branch + ` WHERE branch NOT LIKE '%://%' AND branch <> ` + branch,
		} {
			if _, err := conn.ExecContext(ctx, statement, forgeName, address); err != nil {
				return fmt.Errorf("convert the store's keys for the forge %s: %w", forgeName, err)
			}
		}
		return nil
	})
}

// upgrade runs work in a transaction that excludes all changes, and has no time limit.
// After an error the store must be closed, which rolls the transaction back.
func (s *Store) upgrade(ctx context.Context, work func(*sql.Conn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if _, err := conn.ExecContext(ctx, s.dialect.begin); err != nil {
		return err
	}
	if err := work(conn); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, "COMMIT")
	return err
}
