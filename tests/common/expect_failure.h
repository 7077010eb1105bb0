#pragma once

#include <gmock/gmock.h>

#include "support/common/failure.h"

/// Expects that the statement throws a Failure whose message holds `text`.
#define EXPECT_FAILURE(statement, text) \
  EXPECT_THAT([&] { (void)(statement); }, testing::ThrowsMessage<hexport::Failure>(testing::HasSubstr(text)))
