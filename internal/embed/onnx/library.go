package onnx

/*
#include <stdio.h>
#ifdef __GLIBC__
#include <malloc.h>

// The C++ library binds std::cerr to whatever stderr is at the moment it loads.
static FILE *real_stderr;
static void mute_stderr(void) {
	static FILE *sink;
	if (!sink) sink = fopen("/dev/null", "we");
	real_stderr = stderr;
	if (sink) stderr = sink;
}
static void restore_stderr(void) { stderr = real_stderr; }
static void trim_heap(void) { malloc_trim(0); }
#else
static void mute_stderr(void) {}
static void restore_stderr(void) {}
static void trim_heap(void) {}
#endif
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	ort "github.com/yalue/onnxruntime_go"

	"hexis/internal/home"
)

var libraryPatterns = []string{
	"/usr/lib/*-linux-gnu/libonnxruntime.so*",
	"/usr/local/lib/libonnxruntime.so*",
	"/usr/lib64/libonnxruntime.so*",
	"/usr/lib/libonnxruntime.so*",
	"/opt/homebrew/lib/libonnxruntime.dylib",
	"/usr/local/lib/libonnxruntime.dylib",
}

var libraryLock sync.Mutex

// loadLibrary loads ONNX Runtime once; after a failure it may be called again.
func loadLibrary() error {
	libraryLock.Lock()
	defer libraryLock.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	path := libraryPath()
	// The loader reports any other fault itself.
	if err := home.CheckProgram(path); errors.Is(err, home.ErrCutShort) {
		return fmt.Errorf("load ONNX Runtime (run `hexis up` to fetch it again, or reinstall it): %w", err)
	}
	ort.SetSharedLibraryPath(path)

	// Debian's build writes a thousand harmless "Schema error" lines to
	// std::cerr. Real failures come back as errors, and Go's own standard error
	// is not touched.
	C.mute_stderr()
	err := ort.InitializeEnvironment()
	C.restore_stderr()
	if err != nil {
		return fmt.Errorf("load ONNX Runtime (install version 1.21 or later, or set HEXIS_ONNXRUNTIME to its library): %w", err)
	}
	return ort.DisableTelemetry()
}

func libraryPath() string {
	if path := os.Getenv("HEXIS_ONNXRUNTIME"); path != "" {
		return path
	}
	for _, pattern := range libraryPatterns {
		if matches, err := filepath.Glob(pattern); err == nil && len(matches) > 0 {
			return matches[len(matches)-1]
		}
	}
	return "libonnxruntime.so.1.21" // left to the loader's own search
}

// Trim returns the memory of finished runs to the system.
func (*Session) Trim() { trimHeap() }

func trimHeap() { C.trim_heap() }
