#!/bin/sh
# Makes the folder $1 a git repository that holds the project with the failing test.
set -eu
mkdir "$1"
cp "$(dirname "$0")"/testdata/project/* "$1"
cd "$1"
git init --quiet
git config user.name coding-agent
git config user.email coding-agent@example.com
git config commit.gpgsign false
git add .
git commit --quiet --message "Share out a bill"
