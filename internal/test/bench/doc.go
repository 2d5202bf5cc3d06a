// Package bench measures the built daemon beside its floor and its peers, and as its work grows. It is a module of its
// own, so that the peers stay out of the product's go.mod. docs/performance.md has the method and the figures.
package bench
