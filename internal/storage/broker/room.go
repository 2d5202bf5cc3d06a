package broker

import (
	"context"
	"fmt"
	"math"
)

// Room returns the size of one copy of the store, and how much it may grow under the tightest of the disk, the
// account's limit and TOOLBUS_MAX_STORE_BYTES. An outside server's disk cannot be measured, so the free space may be
// unknown.
func (b *Broker) Room(ctx context.Context) (used, free int64, known bool, err error) {
	account, err := b.store.JetStream.AccountInfo(ctx)
	if err != nil {
		return 0, 0, false, fmt.Errorf("ask JetStream for its size: %w", err)
	}
	copies := int64(b.settings.Replicas)
	used, free = int64(account.Store)/copies, math.MaxInt64
	if tier, tiered := account.Tiers[fmt.Sprintf("R%d", copies)]; tiered && tier.Limits.MaxStore > 0 {
		free = tier.Limits.MaxStore - int64(tier.Store)/copies
	} else if account.Limits.MaxStore > 0 {
		free = account.Limits.MaxStore/copies - used
	}
	if limit := int64(b.settings.MaxStoreBytes); limit > 0 {
		free = min(free, limit-used)
	}
	if b.Embedded() {
		disk, err := diskFree(b.settings.DataDir)
		if err != nil {
			return used, 0, false, fmt.Errorf("measure the data folder's disk: %w", err)
		}
		free = min(free, disk)
	}
	if free == math.MaxInt64 {
		return used, 0, false, nil
	}
	return used, max(free, 0), true, nil
}
