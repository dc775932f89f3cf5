// Standard headers that libcore's sources include only transitively, through Android's libc++.
#pragma once

#include <signal.h>
#include <string.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>
