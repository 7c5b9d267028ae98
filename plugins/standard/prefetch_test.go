package standard_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

// Pipelines prefetch inside large values, whatever their type, while other clients change them.
func TestPipelinesShareLargeValues(t *testing.T) {
	const clients, pipelines, depth = 4, 20, 32
	ctx, client := t.Context(), redis.NewClient(&redis.Options{Addr: plugintest.Start(t).Addr, MaxRetries: -1, ReadTimeout: -1})
	defer client.Close()
	for _, family := range []string{"hash", "set", "zset"} {
		require.NoError(t, client.ConfigSet(ctx, family+"-max-listpack-entries", "0").Err())
	}
	add := map[string]func(p redis.Cmdable, key, member string) redis.Cmder{
		"hash": func(p redis.Cmdable, key, member string) redis.Cmder { return p.HSet(ctx, key, member, "") },
		"set":  func(p redis.Cmdable, key, member string) redis.Cmder { return p.SAdd(ctx, key, member) },
		"zset": func(p redis.Cmdable, key, member string) redis.Cmder {
			return p.ZAdd(ctx, key, redis.Z{Member: member})
		},
		"stream": func(p redis.Cmdable, key, member string) redis.Cmder {
			return p.XAdd(ctx, &redis.XAddArgs{Stream: key, Values: []string{member, ""}})
		},
	}
	types := []string{"hash", "set", "zset", "stream"}
	for _, typ := range types {
		require.NoError(t, add[typ](client, typ, "").Err())
	}

	var running sync.WaitGroup
	for id := range clients {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 0))
			for round := range pipelines {
				pipe := client.Pipeline()
				var fitting, misfitting []redis.Cmder
				for i := range depth {
					typ, other := types[i%len(types)], types[(i+1+random.IntN(len(types)-1))%len(types)]
					fitting = append(fitting, add[typ](pipe, typ, fmt.Sprint(id, round, i)))
					misfitting = append(misfitting, add[typ](pipe, other, strconv.Itoa(i)))
					pipe.HExists(ctx, "hash", "")
				}
				_, _ = pipe.Exec(ctx)
				for i := range depth {
					assert.NoError(t, fitting[i].Err())
					assert.ErrorContains(t, misfitting[i].Err(), "WRONGTYPE")
				}
			}
		})
	}
	running.Wait()

	for _, length := range []*redis.IntCmd{
		client.HLen(ctx, "hash"), client.SCard(ctx, "set"), client.ZCard(ctx, "zset"), client.XLen(ctx, "stream"),
	} {
		assert.EqualValues(t, 1+clients*pipelines*depth/len(types), length.Val(), length.String())
	}
}
