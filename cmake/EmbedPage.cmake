# A script for cmake -P. It puts the files that PAGE refers to into it, and writes the whole to
# OUTPUT as the C++ function that src/outputs/report/page.hpp declares.

get_filename_component(folder "${PAGE}" DIRECTORY)
file(READ "${PAGE}" page)

string(REGEX MATCHALL "<link rel=\"stylesheet\" href=\"[^\"]+\">|<script src=\"[^\"]+\"></script>"
       references "${page}")
foreach(reference IN LISTS references)
  string(REGEX MATCH "[a-z_.]+\\.(css|js)" name "${reference}")
  file(READ "${folder}/${name}" text)
  if(text MATCHES "</script|</style|<!--")
    message(FATAL_ERROR "${name} holds ${CMAKE_MATCH_0}, so it cannot go into a page.")
  elseif(name MATCHES "css$")
    string(REPLACE "${reference}" "<style>\n${text}</style>" page "${page}")
  else()
    string(REPLACE "${reference}" "<script>\n${text}</script>" page "${page}")
  endif()
endforeach()

file(WRITE "${OUTPUT}" "#include \"outputs/report/page.hpp\"

std::string_view rv::report::page() {
  return R\"embedded(${page})embedded\";
}
")
