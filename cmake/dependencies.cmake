# Every library comes from Debian; scripts/install-deps names the packages.
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_program(FLATC flatc REQUIRED)

# Static, as a device need not have them.
foreach(name jpeg png z exif)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND PHOTO_LIBRARIES ${STATIC_${name}})
endforeach()
foreach(name pcre2-8 utf8proc)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND TEXT_LIBRARIES ${STATIC_${name}})
endforeach()

if(HEXPORT_TOOLCHAIN)
  find_package(CURL REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
endif()
