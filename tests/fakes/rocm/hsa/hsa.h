// The stand-in's part of HSA.
#pragma once

enum hsa_status_t { HSA_STATUS_SUCCESS, HSA_STATUS_ERROR = 0x1000 };
extern "C" hsa_status_t hsa_init();
