<?php
// The settings of a test wiki. A test changes them by writing files into the wiki's directory.

require __DIR__ . '/LocalSettings.php';

if ( is_file( __DIR__ . '/max_result_size' ) ) {
	$wgAPIMaxResultSize = (int)file_get_contents( __DIR__ . '/max_result_size' );
}

$wgHooks['ApiMaxLagInfo'][] = static function ( array &$lagInfo ) {
	if ( is_file( __DIR__ . '/lag_seconds' ) ) {
		$lagInfo['lag'] = (int)file_get_contents( __DIR__ . '/lag_seconds' );
	}
};
