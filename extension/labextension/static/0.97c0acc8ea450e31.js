"use strict";(self.rspackChunkipyrlm=self.rspackChunkipyrlm||[]).push([[0],{12(e,r,t){var a=t(13),n=t.n(a),o=t(14),i=(t.n(o))()(n());i.push([e.id,`.jp-Cell[data-ipyrlm] {
  --ipyrlm-accent: var(--jp-brand-color1);
  /* Where a cell's editor begins. */
  --ipyrlm-indent: calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

.jp-Cell:is([data-ipyrlm="error"], [data-ipyrlm="blocked"]) {
  --ipyrlm-accent: var(--jp-error-color1);
}

.jp-Cell:is([data-ipyrlm="waiting"], [data-ipyrlm="interrupted"], [data-ipyrlm="partial"]) {
  --ipyrlm-accent: var(--jp-warn-color1);
}

.jp-Cell:is([data-ipyrlm="not_run"], [data-ipyrlm="edited"]) {
  --ipyrlm-accent: var(--jp-border-color1);
}

.jp-Cell[data-ipyrlm="complete"] {
  --ipyrlm-accent: var(--jp-success-color1);
}

.jp-Cell[data-ipyrlm] :is(.jp-InputArea-editor, .jp-MarkdownOutput) {
  border-left: 3px solid var(--ipyrlm-accent);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput {
  padding-left: 12px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput :is(table, pre) {
  margin: 0 0 0.75em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput small {
  color: var(--jp-ui-font-color2);
}

.ipyrlm-header,
.ipyrlm-notes {
  margin-left: var(--ipyrlm-indent);
  color: var(--jp-ui-font-color1);
  font-family: var(--jp-ui-font-family);
  font-size: var(--jp-ui-font-size1);
  overflow-wrap: anywhere;
}

.ipyrlm-header {
  display: flex;
  align-items: baseline;
  gap: 8px;
  padding: 4px 0 3px;
}

.ipyrlm-notes {
  padding-top: 4px;
  color: var(--jp-ui-font-color2);
  white-space: pre-wrap;
}

.ipyrlm-header button {
  flex: none;
  padding: 1px 2px;
  border: none;
  border-radius: var(--jp-border-radius);
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}

.ipyrlm-header button:hover {
  background: var(--jp-layout-color2);
}

.ipyrlm-header button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.ipyrlm-header .ipyrlm-fold {
  font-weight: 600;
}

.ipyrlm-fold::before {
  content: "";
  display: inline-block;
  width: 8px;
  height: 8px;
  margin-right: 6px;
  background: var(--jp-ui-font-color2);
  clip-path: polygon(0 20%, 100% 20%, 50% 90%);
}

.ipyrlm-fold[aria-expanded="false"]::before {
  rotate: -90deg;
}

.ipyrlm-header .ipyrlm-take-over {
  color: var(--jp-content-link-color);
}

.ipyrlm-badge {
  flex: none;
  padding: 0 7px;
  border: 1px solid var(--ipyrlm-accent);
  border-radius: 9px;
  font-size: calc(var(--jp-ui-font-size1) - 1px);
}

.ipyrlm-badge:empty,
.ipyrlm-notes:empty,
.ipyrlm-folded[data-ipyrlm] > .ipyrlm-notes,
.ipyrlm-folded > .ipyrlm-header:not(.lm-mod-hidden) ~ .jp-Cell-inputWrapper,
.ipyrlm-folded > .jp-Cell-outputWrapper:has(.jp-OutputPlaceholder) {
  display: none;
}

@media (prefers-reduced-motion: no-preference) {
  .jp-Cell:is([data-ipyrlm="writing"], [data-ipyrlm="running"]) .ipyrlm-badge {
    animation: ipyrlm-pulse 0.9s ease-in-out infinite alternate;
  }
}

@keyframes ipyrlm-pulse {
  to {
    opacity: 0.5;
  }
}

/* On a narrow screen Jupyter puts the prompt above the editor. */
@media (width <= 760px) {
  .jp-Cell[data-ipyrlm] {
    --ipyrlm-indent: var(--jp-cell-collapser-width);
  }
}
`,""]),t.d(r,{},{A:i})},14(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",a=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),a&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),a&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,a,n,o){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(a)for(var p=0;p<this.length;p++){var l=this[p][0];null!=l&&(i[l]=!0)}for(var c=0;c<e.length;c++){var d=[].concat(e[c]);a&&i[d[0]]||(void 0!==o&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=o),t&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=t),n&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=n):d[4]="".concat(n)),r.push(d))}},r}},13(e){e.exports=function(e){return e[1]}},6(e){var r=[];function t(e){for(var t=-1,a=0;a<r.length;a++)if(r[a].identifier===e){t=a;break}return t}function a(e,a){for(var n={},o=[],i=0;i<e.length;i++){var p=e[i],l=a.base?p[0]+a.base:p[0],c=n[l]||0,d="".concat(l," ").concat(c);n[l]=c+1;var s=t(d),u={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==s)r[s].references++,r[s].updater(u);else{var m=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(u,a);a.byIndex=i,r.splice(i,0,{identifier:d,updater:m,references:1})}o.push(d)}return o}e.exports=function(e,n){var o=a(e=e||[],n=n||{});return function(e){e=e||[];for(var i=0;i<o.length;i++){var p=t(o[i]);r[p].references--}for(var l=a(e,n),c=0;c<o.length;c++){var d=t(o[c]);0===r[d].references&&(r[d].updater(),r.splice(d,1))}o=l}}},8(e){var r={};e.exports=function(e,t){var a=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!a)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");a.appendChild(t)}},10(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},9(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},7(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var a,n,o;a="",t.supports&&(a+="@supports (".concat(t.supports,") {")),t.media&&(a+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(a+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),a+=t.css,n&&(a+="}"),t.media&&(a+="}"),t.supports&&(a+="}"),(o=t.sourceMap)&&"u">typeof btoa&&(a+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(o))))," */")),e.styleTagTransform(a,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},11(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}},5(e,r,t){var a=t(6),n=t.n(a),o=t(7),i=t.n(o),p=t(8),l=t.n(p),c=t(9),d=t.n(c),s=t(10),u=t.n(s),m=t(11),f=t.n(m),y=t(12),v={};v.styleTagTransform=f(),v.setAttributes=d(),v.insert=l().bind(null,"head"),v.domAPI=i(),v.insertStyleElement=u(),n()(y.A,v),y.A&&y.A.locals&&y.A.locals}}]);