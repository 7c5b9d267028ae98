// Package quorum is how a shard's nodes and its voters agree on the shard's
// record: its master, its in-sync set, and those voters themselves.
//
// Each shard has a register of its own, run as in Paxos with the reconfiguration
// of MongoDB's replica sets. Nodes only ever show each other their registers and
// keep the larger of each part, so messages may be lost, repeated or reordered.
// A node must save its register before it shows it.
//
//  1. A node that would write takes a new ballot. It has won once a majority of
//     the newest record's voters show that ballot and that record.
//  2. It then writes records one after another. Each is saved once a majority of
//     its own voters show it under the same ballot, and only then may the next follow.
//  3. A ballot's first record keeps the voters. Each later one adds or removes at
//     most one, so majorities of neighbouring records always share a voter.
//
// So whoever wins a ballot knows the last saved record, or a later one, and no
// earlier ballot can save another. No step depends on a clock.
package quorum
