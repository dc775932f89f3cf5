#!/bin/sh
# Runs the launcher of the ART version in this script's name, `art11` or `art14`. See launcher.cc for the arguments.
directory=$(dirname "$(realpath "$0")")
version=${0##*art}

export ANDROID_ROOT="$directory/native/root" ANDROID_LOG_TAGS="${ANDROID_LOG_TAGS:-*:f}"
export ANDROID_DATA="$ANDROID_ROOT" ANDROID_ART_ROOT="$ANDROID_ROOT" ANDROID_I18N_ROOT="$ANDROID_ROOT"
export ANDROID_RUNTIME_ROOT="$ANDROID_ROOT" ANDROID_TZDATA_ROOT="$ANDROID_ROOT"
export ART_BOOT="$directory/shims/$version.jar:$directory/core/core.jar:${ART_FRAMEWORK:-$directory/framework/framework.jar}"

bookworm=$directory/packages/bookworm/usr/lib/x86_64-linux-gnu
trixie=$directory/packages/trixie/usr/lib/x86_64-linux-gnu
if [ "$version" = 11 ]; then
    LD_LIBRARY_PATH="$directory/native:$bookworm/android" exec "$directory/native/launcher11" "$@"
fi
# ART 14 needs a newer C library than the system's. libcore's JNI libraries still need some of Debian 12's.
exec "$trixie/ld-linux-x86-64.so.2" \
    --library-path "$directory/native:$trixie/android:$trixie:$trixie/../7zip:$bookworm/android" \
    "$directory/native/launcher14" "$@"
