package store

import (
	"context"
	"database/sql"
)

// NotePullCommit stores that a commit on no branch is one of a pull request's.
func (tx *Tx) NotePullCommit(repo RepoKey, id string, pull int32) error {
	_, err := tx.Exec(`INSERT INTO pull_commits VALUES ($1, $2, $3, $4) ON CONFLICT (repo_url, id, pull) DO UPDATE SET at = $4`, repo, id, pull, tx.Now.UnixMicro())
	return err
}

// PullsWith returns the pull requests that each of some commits was noted for.
func (s *Store) PullsWith(ctx context.Context, repo RepoKey, ids []string) (map[string][]int32, error) {
	pulls := map[string][]int32{}
	noted, err := s.one(ctx, `SELECT 1 FROM pull_commits WHERE repo_url = $1 LIMIT 1`, []any{repo}, new(int))
	for i := 0; noted && err == nil && i < len(ids); i++ {
		err = s.each(ctx, `SELECT pull FROM pull_commits WHERE repo_url = $1 AND id = $2 ORDER BY pull`, []any{repo, ids[i]}, func(rows *sql.Rows) error {
			var pull int32
			err := rows.Scan(&pull)
			pulls[ids[i]] = append(pulls[ids[i]], pull)
			return err
		})
	}
	return pulls, err
}
