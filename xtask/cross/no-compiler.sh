#!/bin/sh
# Stands in for the C compiler and the archiver of a target that is only type-checked.
# Build scripts need their outputs to exist, and Clippy never opens them.
previous=
for word; do
    case $previous:$word in
    -o:* | *.a | *.lib) : >"${word#-out:}" ;;
    *:-Fo*) : >"${word#-Fo}" ;;
    esac
    previous=$word
done
