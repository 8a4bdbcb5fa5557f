// Package commits tests the writer's commits: beside pylance's, and under failures.
package commits
