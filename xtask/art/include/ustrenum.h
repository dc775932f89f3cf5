// Replaces an internal header that libicu-dev omits. libcore uses only its adapter for a UEnumeration.
#pragma once

#include <unicode/strenum.h>
#include <unicode/udata.h>
#include <unicode/uenum.h>

// libicuuc exports a class of the original name.
#define UStringEnumeration EnumerationAdapter

U_NAMESPACE_BEGIN

class EnumerationAdapter final : public StringEnumeration {
 public:
  explicit EnumerationAdapter(UEnumeration* values) : values_(values) {}

  int32_t count(UErrorCode& status) const override { return uenum_count(values_.getAlias(), &status); }

  void reset(UErrorCode& status) override { uenum_reset(values_.getAlias(), &status); }

  const UnicodeString* snext(UErrorCode& status) override {
    int32_t length = 0;
    const UChar* text = uenum_unext(values_.getAlias(), &length, &status);
    return text == nullptr || U_FAILURE(status) ? nullptr : &unistr.setTo(text, length);
  }

 private:
  LocalUEnumerationPointer values_;
};

U_NAMESPACE_END
