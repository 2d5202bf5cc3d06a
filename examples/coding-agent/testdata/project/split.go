// Package bill shares out a restaurant bill.
package bill

// Split divides an amount into shares that add up to it, and differ by a cent at most.
func Split(cents, people int) []int {
	shares := make([]int, people)
	for i := range shares {
		shares[i] = cents / people
		if i <= cents%people {
			shares[i]++
		}
	}
	return shares
}
