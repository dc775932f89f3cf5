// Replaces an internal header that libicu-dev omits. libcore uses only the path of the currency data.
#pragma once

#include <unicode/utypes.h>

#define U_ICUDATA_CURR U_ICUDATA_NAME "-curr"
