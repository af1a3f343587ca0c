package store_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/store"
	"forgegate/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestSignInKeepsOnlyWhatItNeeds(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store.Store, pass func(time.Duration)) {
		for i := range 6 {
			id := strconv.Itoa(i)
			pass(time.Second)
			require.NoError(t, s.Change(t.Context(), func(tx *store.Tx) error {
				assert.NoError(t, tx.AddClient(&pb.OAuthClient{Id: id}, 3))
				assert.NoError(t, tx.AddFlow([]byte(id), &pb.SignInFlow{}, time.Hour, 3))
				assert.NoError(t, tx.SetGrant(id, []byte("sealed")))
				if i > 0 {
					return nil
				}
				return tx.AddConnection(store.Connection{Owner: id, Connection: &pb.Connection{Id: id, ClientId: id}}, time.Hour)
			}))
		}
		pass(10 * time.Minute)
		require.NoError(t, s.Prune(t.Context(), store.Retention{}))
		for i := range 6 {
			id := strconv.Itoa(i)
			client, _ := s.Client(t.Context(), id)
			flow, _ := s.Flow(t.Context(), []byte(id))
			grant, _ := s.Grant(t.Context(), id)
			assert.Equal(t, []bool{i == 0 || i > 2, i > 2, i == 0}, []bool{client != nil, flow != nil, grant != nil}, id)
		}
	})
}
