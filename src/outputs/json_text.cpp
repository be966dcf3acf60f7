#include "outputs/json_text.hpp"

#include "outputs/json_values.hpp"

namespace rv::json {

std::string quoted(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace rv::json
